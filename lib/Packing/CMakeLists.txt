add_library(QopsPacking STATIC
  GroupPanel.c
  SafeGroups.cpp
  )
